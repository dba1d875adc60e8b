//! Writing a file to S3. A large one goes in parts, so that no request needs much time or memory.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use aws_sdk_s3::types::{CompletedMultipartUpload, CompletedPart};
use bytes::Bytes;

use super::s3::Bucket;

/// S3 takes 10,000 parts, so a file may have 78 GiB.
const PART_BYTES: u64 = 8 << 20;
const PERMISSION: &str = "s3:PutObject";

impl Bucket {
    /// The object appears whole, or not at all.
    pub fn put(&self, location: &str, file: &Path) -> Result<()> {
        let (key, mut file) = (self.key(location), fs_err::File::open(file)?);
        if file.metadata()?.len() <= PART_BYTES {
            let body = next_part(&mut file)?.unwrap_or_default();
            let put = self.send(PERMISSION, async |client| {
                client.put_object().bucket(&self.name).key(key).body(body.clone().into()).send().await
            });
            return put.map(drop);
        }
        let begun = self.send(PERMISSION, async |client| {
            client.create_multipart_upload().bucket(&self.name).key(key).send().await
        })?;
        let upload = begun.upload_id().context("the server gives no upload id")?;
        self.put_parts(key, upload, &mut file).inspect_err(|_| {
            // Parts that stay are charged for, and harm nothing else.
            let _ = self.send("s3:AbortMultipartUpload", async |client| {
                client.abort_multipart_upload().bucket(&self.name).key(key).upload_id(upload).send().await
            });
        })
    }

    fn put_parts(&self, key: &str, upload: &str, file: &mut impl Read) -> Result<()> {
        let mut parts = Vec::new();
        while let Some(body) = next_part(file)? {
            let number = i32::try_from(parts.len() + 1)?;
            let sent = self.send(PERMISSION, async |client| {
                let request = client.upload_part().bucket(&self.name).key(key).upload_id(upload);
                request.part_number(number).body(body.clone().into()).send().await
            })?;
            parts.push(CompletedPart::builder().part_number(number).set_e_tag(sent.e_tag).build());
        }
        let parts = CompletedMultipartUpload::builder().set_parts(Some(parts)).build();
        let completed = self.send(PERMISSION, async |client| {
            let request = client.complete_multipart_upload().bucket(&self.name).key(key).upload_id(upload);
            request.multipart_upload(parts.clone()).send().await
        });
        completed.map(drop)
    }
}

fn next_part(file: &mut impl Read) -> Result<Option<Bytes>> {
    let mut part = Vec::new();
    Ok((file.take(PART_BYTES).read_to_end(&mut part)? > 0).then(|| part.into()))
}
