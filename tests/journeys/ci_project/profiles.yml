shop:
  target: ci
  outputs:
    ci:
      type: duckdb
      path: shop.duckdb
      config_options: {autoinstall_known_extensions: false, autoload_known_extensions: false}
