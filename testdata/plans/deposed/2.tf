# The replacement fails, which leaves the first object deposed.
resource "terraform_data" "server" {
  triggers_replace = 2
  lifecycle {
    create_before_destroy = true
  }
  provisioner "local-exec" {
    command = "exit 1"
  }
}
