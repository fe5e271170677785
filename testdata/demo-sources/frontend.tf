resource "terraform_data" "release" {
  input = { chart = "frontend", version = "2.3.0" }
  provisioner "local-exec" {
    command = "sh -c 'echo cluster unreachable; exit 1' helm upgrade frontend --set app.apiToken=demo-only-8fK2mQ5z"
  }
}
