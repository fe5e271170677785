variable "licence" {
  sensitive = true
}

variable "unused" {
  sensitive = true
  default   = "planted-child-default"
}

resource "terraform_data" "inner" {
  input = nonsensitive("licence=${var.licence}")
}
