# A bucket for the lake, a role that writes to it, and a policy for a cluster. They exist only if they are asked for.

locals {
  lakes = var.lake_bucket == null ? 0 : 1
}

resource "aws_s3_bucket" "lake" {
  count  = local.lakes
  bucket = var.lake_bucket
}

resource "aws_s3_bucket_public_access_block" "lake" {
  count                   = local.lakes
  bucket                  = aws_s3_bucket.lake[0].id
  block_public_acls       = true
  block_public_policy     = true
  ignore_public_acls      = true
  restrict_public_buckets = true
}

# So that a deletion can be undone.
resource "aws_s3_bucket_versioning" "lake" {
  count  = local.lakes
  bucket = aws_s3_bucket.lake[0].id
  versioning_configuration {
    status = "Enabled"
  }
}

# A run that is killed during an upload leaves parts that no listing shows.
resource "aws_s3_bucket_lifecycle_configuration" "lake" {
  count  = local.lakes
  bucket = aws_s3_bucket.lake[0].id
  rule {
    id     = "unfinished-uploads"
    status = "Enabled"
    filter {}
    abort_incomplete_multipart_upload {
      days_after_initiation = 2
    }
  }
  rule {
    id     = "deleted-files"
    status = "Enabled"
    filter {}
    noncurrent_version_expiration {
      noncurrent_days = 7
    }
    expiration {
      expired_object_delete_marker = true
    }
  }
}

resource "aws_iam_role" "lake" {
  count              = local.lakes
  name               = "${var.name}-lake"
  assume_role_policy = local.trust
}

resource "aws_iam_role_policy" "lake" {
  count = local.lakes
  role  = aws_iam_role.lake[0].id
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = ["s3:ListBucket"], Resource = aws_s3_bucket.lake[0].arn },
      {
        Effect   = "Allow"
        Action   = ["s3:AbortMultipartUpload", "s3:DeleteObject", "s3:GetObject", "s3:PutObject"]
        Resource = "${aws_s3_bucket.lake[0].arn}/*"
      },
    ]
  })
}

# A cluster runs any query that reaches it, so it may change no stored file.
resource "aws_iam_policy" "lake_cluster" {
  count = local.lakes
  name  = "${var.name}-lake-cluster"
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Action = ["s3:ListBucket"], Resource = aws_s3_bucket.lake[0].arn },
      { Effect = "Allow", Action = ["s3:GetObject"], Resource = "${aws_s3_bucket.lake[0].arn}/*" },
      {
        Effect   = "Allow"
        Action   = ["s3:AbortMultipartUpload", "s3:PutObject"]
        Resource = "${aws_s3_bucket.lake[0].arn}/*/scratch/shared/*"
      },
    ]
  })
}
