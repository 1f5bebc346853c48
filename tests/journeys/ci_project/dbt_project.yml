name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
vars:
  start: '2024-01-01'
  shop:
    lookback: 3
