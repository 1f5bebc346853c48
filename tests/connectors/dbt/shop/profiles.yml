shop:
  target: prod
  outputs:
    prod: {type: duckdb, path: shop.duckdb, schema: main}
    ci: {type: duckdb, path: scratch.duckdb, schema: pr_17}
