terraform {
  required_providers {
    random = { source = "registry.terraform.io/hashicorp/random" }
  }
}

import {
  to = random_integer.port
  id = "8080,1024,65535"
}

resource "random_integer" "port" {
  min = 1024
  max = 65535
}

import {
  to = random_password.db
  id = "imported-Pa55w0rd-of-the-db"
}

resource "random_password" "db" {
  length = 32
}
