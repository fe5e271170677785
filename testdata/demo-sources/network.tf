resource "terraform_data" "vpc" {
  input = { cidr = "10.40.0.0/16" }
}

resource "terraform_data" "subnet" {
  for_each = { private = 1, public = 2 }
  input    = { cidr = cidrsubnet("10.40.0.0/16", 8, each.value) }
}
