//! `gpuledger idle`.

mod stopping;
mod warning;
