//! Live sources, against scripted servers that fail in chosen ways.

mod aws;
mod prometheus;
mod s3;
