models:
  - name: days
    time_spine: {standard_granularity_column: day}
    columns: [{name: day, granularity: day}]
exposures:
  - {name: board, type: dashboard, owner: {email: ann@example.com}, depends_on: ["metric('takings')"]}
  - {name: scores, type: dashboard, owner: {name: Bo}, depends_on: ["ref('scored')"]}
semantic_models:
  - name: daily
    model: ref('revenue')
    primary_entity: daily
    defaults: {agg_time_dimension: sold_on}
    dimensions: [{name: sold_on, expr: day, type: time, type_params: {time_granularity: day}}]
    measures: [{name: takings, agg: sum, expr: revenue}]
metrics:
  - {name: takings, label: Takings, type: simple, type_params: {measure: takings}}
