# Values for Burrito's chart that put planstore in the place of its datastore.
# Give them after your own, and name the image that `make image` built.
# docs/migrating-from-burrito.md has the checks and the way back.
datastore:
  deployment:
    image:
      repository: registry.example.com/planstore
      tag: "0.1.0"
    command: [planstore]
    args: [serve, --burrito-config, /etc/burrito/config.yaml]
