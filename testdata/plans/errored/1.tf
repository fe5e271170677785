resource "terraform_data" "first" {
  input = "small"
}

resource "terraform_data" "second" {
  lifecycle {
    precondition {
      condition     = terraform_data.first.input == "large"
      error_message = "The first one must be large."
    }
  }
}
