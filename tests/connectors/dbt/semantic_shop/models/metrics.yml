sources:
  - name: raw
    tables: [{ name: orders }, { name: customers }, { name: refunds }]

models:
  - name: time_spine
    time_spine: { standard_granularity_column: date_day }
    columns: [{ name: date_day, granularity: day }]

semantic_models:
  - name: orders
    model: ref('orders')
    defaults: { agg_time_dimension: ordered_at }
    entities:
      - { name: order_id, type: primary }
      - { name: customer, type: foreign, expr: customer_id }
    dimensions:
      - { name: ordered_at, type: time, type_params: { time_granularity: day } }
      - { name: market, type: categorical, expr: country }
      - { name: status, type: categorical }
      - { name: contact, type: categorical }
      - { name: is_large, type: categorical, expr: amount > 28 }
    measures:
      - { name: order_total, agg: sum, expr: amount }
      - { name: order_count, agg: sum, expr: "1" }
      - { name: buyers, agg: count_distinct, expr: customer_id, create_metric: true }
      - { name: median_order, agg: median, expr: amount, create_metric: true }
  - name: customers
    model: ref('customers')
    entities:
      - { name: customer, type: primary, expr: customer_id }
    dimensions:
      - { name: segment, type: categorical }
  - name: refunds
    model: ref('refunds')
    defaults: { agg_time_dimension: refunded_at }
    entities:
      - { name: refund, type: primary, expr: refund_id }
    dimensions:
      - { name: refunded_at, type: time, type_params: { time_granularity: day } }
    measures:
      - { name: refunded, agg: sum, expr: amount, create_metric: true }
      - { name: refund_count, agg: count, expr: refund_id, create_metric: true }

metrics:
  - name: revenue
    label: Revenue
    type: simple
    type_params: { measure: order_total }
    filter: "{{ Dimension('order_id__status') }} = 'paid'"
  - name: orders
    label: Orders
    type: simple
    type_params: { measure: order_count }
  - name: filled_orders
    label: Orders, or zero
    type: simple
    type_params:
      measure: { name: order_count, join_to_timespine: true, fill_nulls_with: 0 }
  - name: business_sales
    label: Business sales
    type: simple
    type_params: { measure: order_total }
    filter: "{{ Dimension('customer__segment') }} = 'business'"
  - name: sales
    label: Sales
    type: simple
    type_params: { measure: order_total }
  - name: weekly_sales
    label: Weekly sales
    type: simple
    time_granularity: week
    type_params: { measure: order_total }
  - name: order_value
    label: Order value
    type: ratio
    type_params: { numerator: sales, denominator: orders }
  - name: cancel_rate
    label: Cancel rate
    type: ratio
    type_params:
      numerator: { name: orders, alias: cancelled, filter: "{{ Dimension('order_id__status') }} = 'cancelled'" }
      denominator: orders
  - name: net_revenue
    label: Net revenue
    type: derived
    type_params: { expr: revenue - refunded, metrics: [{ name: revenue }, { name: refunded }] }
  - name: sales_growth
    label: Sales over a week earlier
    type: derived
    type_params:
      expr: sales / earlier
      metrics: [{ name: sales }, { name: sales, alias: earlier, offset_window: 7 days }]
  - name: sales_this_month
    label: Sales this month
    type: cumulative
    type_params:
      measure: order_total
      cumulative_type_params: { grain_to_date: month }
