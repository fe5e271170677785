resource "terraform_data" "server" {
  triggers_replace = "image-1"
  lifecycle {
    create_before_destroy = true
  }
}

resource "terraform_data" "disk" {
  triggers_replace = "image-1"
}
