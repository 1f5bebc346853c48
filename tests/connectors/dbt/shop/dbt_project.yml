name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
vars:
  smallest_payment: 100
models:
  shop:
    marts:
      +materialized: table
