output "bills_path" {
  description = "For path under [[bills]]."
  value       = "s3://${aws_s3_bucket.bills.bucket}/${local.prefix}/${var.name}"
}

output "reader_role_arn" {
  description = "For role_arn under [aws]."
  value       = aws_iam_role.reader.arn
}

output "stopper_role_arn" {
  description = "For aws.role_arn under [[idle.stop]]."
  value       = one(aws_iam_role.stopper[*].arn)
}

output "lake_path" {
  description = "For path under [lake]."
  value       = one([for bucket in aws_s3_bucket.lake : "s3://${bucket.bucket}"])
}

output "lake_role_arn" {
  description = "For aws.role_arn under [lake]."
  value       = one(aws_iam_role.lake[*].arn)
}

output "lake_cluster_policy_arn" {
  description = "For the role of a cluster's scheduler and executors."
  value       = one(aws_iam_policy.lake_cluster[*].arn)
}
