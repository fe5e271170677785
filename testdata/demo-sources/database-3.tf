variable "admin_password" {
  sensitive = true
  default   = "demo-only-Vt4nRb9c"
}

resource "terraform_data" "database" {
  triggers_replace = { engine = "postgres-17" }
  input            = { size_gb = 200, admin_password = var.admin_password }
}

resource "terraform_data" "replica" {
  count = 1
  input = "zone-${count.index}"
}

resource "terraform_data" "backup" {
  input = { retention_days = 30 }
}

output "connection" {
  sensitive = true
  value     = "postgres://admin:${var.admin_password}@db.example.com/shop"
}
