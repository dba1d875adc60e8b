//! The stored tables that Rust reads or writes itself. `queries/sources.toml` has their columns and their meaning.

use anyhow::Result;
use datafusion::arrow::datatypes::SchemaRef;

use crate::models::Models;

pub struct Dataset {
    pub name: &'static str,
}

impl Dataset {
    pub fn schema(&self) -> Result<SchemaRef> {
        Models::built_in()?.schema(self.name)
    }
}

pub const BILL_ITEMS: Dataset = Dataset { name: "bill_items" };
pub const BILL_LINES: Dataset = Dataset { name: "bill_lines" };
pub const BILL_TAGS: Dataset = Dataset { name: "bill_tags" };
pub const SAMPLES: Dataset = Dataset { name: "samples" };
pub const SERIES_SOURCES: Dataset = Dataset { name: "series_sources" };
pub const GPU_SERIES: Dataset = Dataset { name: "gpu_series" };
pub const GPU_READINGS: Dataset = Dataset { name: "gpu_readings" };
pub const GPU_FAULTS: Dataset = Dataset { name: "gpu_faults" };
pub const POD_LABELS: Dataset = Dataset { name: "pod_labels" };
pub const POD_SIGHTINGS: Dataset = Dataset { name: "pod_sightings" };
pub const POD_REQUESTS: Dataset = Dataset { name: "pod_requests" };
pub const NODE_SIGHTINGS: Dataset = Dataset { name: "node_sightings" };
pub const JOB_ATTEMPTS: Dataset = Dataset { name: "job_attempts" };
pub const UNIT_READINGS: Dataset = Dataset { name: "unit_readings" };
pub const HOURLY_ROLLUP: Dataset = Dataset { name: "hourly_rollup" };
pub const AGED_ROLLUP: Dataset = Dataset { name: "aged_rollup" };
pub const TRACKER_RECORDS: Dataset = Dataset { name: "tracker_records" };
