resource "terraform_data" "legacy" {
  input = "kept outside"
}
