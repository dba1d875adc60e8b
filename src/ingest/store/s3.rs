//! Objects in S3. The SDK retries a failed request; a body that is cut off is resumed here.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use aws_sdk_s3::Client;
use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::{Region, ResponseChecksumValidation};
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::primitives::ByteStream;
use bytes::{Buf, Bytes};

use super::Object;
use crate::aws::Session;
use crate::config::AwsSettings;
use crate::runtime::block_on;
use crate::time::Time;

const RESUMES: u32 = 3;

pub struct Bucket {
    name: String,
    first_client: Client,
    /// Set when S3 says that the bucket is in another region.
    redirected_client: OnceLock<Client>,
}

impl Bucket {
    pub fn new(location: &str, aws: &AwsSettings) -> Self {
        let session = Session::new(aws);
        let config = aws_sdk_s3::config::Builder::from(session.config())
            .force_path_style(session.custom_endpoint("s3").is_some())
            .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        let name = location.trim_start_matches("s3://").split('/').next().unwrap_or_default().to_owned();
        Self { name, first_client: Client::from_conf(config.build()), redirected_client: OnceLock::new() }
    }

    pub fn list(&self, location: &str) -> Result<Vec<Object>> {
        let prefix = self.key(location).trim_end_matches('/');
        let mut objects = Vec::new();
        let mut token = None;
        loop {
            let request =
                self.client().list_objects_v2().bucket(&self.name).prefix(prefix).set_continuation_token(token.clone());
            let page = match block_on(request.send()) {
                Ok(page) => page,
                Err(error) if self.follow_redirect(&error) => continue,
                Err(error) => return Err(explained(error)).with_context(|| format!("cannot list {location}")),
            };
            for found in page.contents() {
                let key = found.key().unwrap_or_default();
                // The prefix `cur` must not take in `cur-old/`.
                let is_inside = prefix.is_empty()
                    || key.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
                if is_inside && !key.ends_with('/') {
                    objects.push(Object {
                        name: format!("s3://{}/{key}", self.name),
                        size: found.size().unwrap_or(0).try_into()?,
                        version: found
                            .e_tag()
                            .context("the server gives no ETag, so changes cannot be seen")?
                            .to_owned(),
                        modified: Time::from_seconds(
                            found.last_modified().map_or(0, aws_sdk_s3::primitives::DateTime::secs),
                        ),
                    });
                }
            }
            let next = page.next_continuation_token().map(str::to_owned);
            if next.is_none() {
                return Ok(objects);
            }
            anyhow::ensure!(next != token, "cannot list {location}: the server repeats a page");
            token = next;
        }
    }

    pub fn reader<'a>(&'a self, object: &'a Object, range: Range<u64>) -> Download<'a> {
        Download { bucket: self, object, remaining: range, body: None, chunk: Bytes::new(), resumes: 0 }
    }

    fn client(&self) -> &Client {
        self.redirected_client.get().unwrap_or(&self.first_client)
    }

    fn key<'a>(&self, location: &'a str) -> &'a str {
        location.get("s3://".len() + self.name.len() + 1..).unwrap_or_default()
    }

    /// Moves to the region that the error names, once.
    fn follow_redirect<E>(&self, error: &SdkError<E, HttpResponse>) -> bool {
        let named = error.raw_response().and_then(|response| response.headers().get("x-amz-bucket-region"));
        let config = self.first_client.config();
        named.filter(|region| config.region().map(Region::as_ref) != Some(region)).is_some_and(|region| {
            let moved = config.to_builder().region(Region::new(region.to_owned())).build();
            self.redirected_client.set(Client::from_conf(moved)).is_ok()
        })
    }
}

pub struct Download<'a> {
    bucket: &'a Bucket,
    object: &'a Object,
    remaining: Range<u64>,
    body: Option<ByteStream>,
    chunk: Bytes,
    resumes: u32,
}

impl Download<'_> {
    fn fetch_chunk(&mut self) -> Result<()> {
        let body = if let Some(body) = &mut self.body {
            body
        } else {
            let request =
                self.bucket.client().get_object().bucket(&self.bucket.name).key(self.bucket.key(&self.object.name));
            let range = format!("bytes={}-{}", self.remaining.start, self.remaining.end - 1);
            let answer = block_on(request.if_match(&self.object.version).range(range).send()).map_err(explained)?;
            anyhow::ensure!(
                answer.e_tag().is_none_or(|tag| tag == self.object.version),
                "it changed while it was being read"
            );
            anyhow::ensure!(
                answer.content_range().is_some() || self.remaining.start == 0,
                "the server ignores byte ranges"
            );
            self.body.insert(answer.body)
        };
        if let Some(Ok(mut chunk)) = block_on(body.next()) {
            chunk.truncate(usize::try_from(self.remaining.end - self.remaining.start).unwrap_or(usize::MAX));
            self.remaining.start += chunk.len() as u64;
            self.chunk = chunk;
        } else {
            self.resumes += 1;
            self.body = None;
            anyhow::ensure!(
                self.resumes <= RESUMES,
                "the connection was cut {} times; the next run tries again",
                self.resumes
            );
        }
        Ok(())
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.is_empty() && !self.remaining.is_empty() {
            self.fetch_chunk().map_err(|error| io::Error::other(format!("{error:#}")))?;
        }
        let length = buffer.len().min(self.chunk.len());
        self.chunk.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

/// S3's own words with the likely fix. The SDK's full form would dump the response's headers.
fn explained<E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static>(
    error: SdkError<E, HttpResponse>,
) -> anyhow::Error {
    let Some(code) = error.code() else { return anyhow!(error) };
    let fix = match code {
        "AccessDenied" => "; allow s3:ListBucket and s3:GetObject",
        "ExpiredToken" | "InvalidToken" | "InvalidAccessKeyId" | "SignatureDoesNotMatch" => {
            "; renew the AWS credentials"
        }
        "NoSuchBucket" => "; check the source's path",
        _ => "",
    };
    anyhow!("{code}: {}{fix}", error.message().unwrap_or_default().trim_end_matches('.'))
}
