openapi: 3.0.3
info:
  title: planstore
  version: "1"
paths: {}
