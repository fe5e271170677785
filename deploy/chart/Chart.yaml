apiVersion: v2
name: planstore
description: Keeps Terraform and OpenTofu plans, logs and short diffs
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
