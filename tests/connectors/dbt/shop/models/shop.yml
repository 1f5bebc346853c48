sources:
  - name: raw
    database: shop
    schema: raw
    tables:
      - name: customers
      - name: orders
      - name: payments
models:
  - name: customers
    columns:
      - name: customer_id
        data_tests: [unique]
  - name: segments
    latest_version: 2
    versions:
      - v: 1
      - v: 2
exposures:
  - name: weekly_revenue
    label: Weekly revenue
    type: dashboard
    owner: {name: Finance}
    depends_on: ["ref('revenue')"]
