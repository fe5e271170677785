# Every secret here has the word "planted" in it, or is the number 73918421.
variable "phrase" {
  sensitive = true
  default   = "planted-phrase-1 \"quoted\" <&> é/?"
}

variable "tenant" {
  sensitive = true
  default   = "planted-tenant"
}

variable "pin" {
  sensitive = true
  default   = 73918421
}

variable "short" {
  sensitive = true
  default   = 1
}

variable "lines" {
  sensitive = true
  default   = "planted first line 1\n  planted second line 1\n"
}

variable "settings" {
  sensitive = true
  default   = { planted-key-001 = ["planted-in-subtree-1"] }
}

locals {
  release = "v1"
}

resource "terraform_data" "marked" {
  input = {
    phrase   = var.phrase
    pin      = var.pin
    short    = var.short
    lines    = var.lines
    settings = var.settings
    release  = local.release
  }
}

resource "terraform_data" "copies" {
  input = {
    inside  = "before ${nonsensitive(var.phrase)} after"
    json    = jsonencode({ text = nonsensitive(var.phrase) })
    url     = "https://example.com/?q=${urlencode(nonsensitive(var.phrase))}"
    base64  = base64encode("user:${nonsensitive(var.phrase)}")
    number  = nonsensitive(var.pin)
    script  = "start\n    ${indent(4, nonsensitive(var.lines))}end\n"
    as_key  = { (nonsensitive(var.phrase)) = "visible" }
    release = local.release
  }
}

resource "terraform_data" "each" {
  for_each         = toset([nonsensitive(var.tenant), nonsensitive(var.phrase)])
  triggers_replace = local.release
}

resource "terraform_data" "echo" {
  triggers_replace = local.release
  provisioner "local-exec" {
    command = "echo '${nonsensitive(var.lines)}'; echo a rather long line, so that the diagnostic is wrapped at '${nonsensitive(var.phrase)}'; true --set app.apiToken=planted-unmarked; test ${local.release} = v1"
  }
}

module "child" {
  source  = "./child"
  licence = "planted-module-argument"
}

output "phrase" {
  sensitive = true
  value     = var.phrase
}

output "copy" {
  value = nonsensitive(var.phrase)
}
