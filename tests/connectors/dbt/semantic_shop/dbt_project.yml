name: semantic_shop
profile: semantic_shop
models:
  semantic_shop:
    +materialized: table
flags:
  send_anonymous_usage_stats: false
