variable "bucket" {
  description = "A new bucket for the bill."
  type        = string
}

variable "trusted_principals" {
  description = "The ARNs of the roles or users that gpuledger runs as."
  type        = list(string)
}

variable "name" {
  description = "Of the export, and the start of the roles' names."
  type        = string
  default     = "gpuledger"
}

variable "read_cloudwatch" {
  description = "For [[metrics]] with cloudwatch = true."
  type        = bool
  default     = false
}

variable "stop_tag" {
  description = "If set, a second role is made that may stop the instances with this tag, and no others."
  type        = object({ key = string, value = string })
  default     = null
}

variable "lake_bucket" {
  description = "If set, a new bucket for the lake is made, with a role of its own."
  type        = string
  default     = null
}
