# What `mlflow run` builds unless it is given --env-manager local.
python: "3.11"
build_dependencies: [pip]
dependencies: []
