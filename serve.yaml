# The evaluator as a Ray Serve application: serve deploy serve.yaml. See docs/serving.md.
proxy_location: HeadOnly
http_options:
  host: 127.0.0.1  # Serve's own default is every interface
  port: 8000
logging_config:
  enable_access_log: false
applications:
  - name: epiqal-evaluator
    route_prefix: /
    import_path: serve.application:build
    args:
      adapter: s3://my-bucket/models/evaluator
      # It needs EPIQAL_SERVE_TOKEN in the nodes' environment, or else `no_token: true`. Mind that where Serve is already
      # running, the host above is ignored.
      base: {engine: vllm, gpus: 1}
      min_replicas: 1
      max_replicas: 4
