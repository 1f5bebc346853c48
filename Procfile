release: headwater migrate
web: headwater run --role web --host 0.0.0.0
worker: headwater run --role worker
