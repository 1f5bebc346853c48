"""The database: findings, decisions, the hash chain, the queues and the catalog mirror."""
