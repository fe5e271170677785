resource "terraform_data" "server" {
  triggers_replace = 1
}
