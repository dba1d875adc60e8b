//! Parquet files as a table.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::datasource::file_format::parquet::ParquetFormat;
use datafusion::datasource::listing::{ListingOptions, ListingTable, ListingTableConfig, ListingTableUrl};
use datafusion::error::{DataFusionError, Result as EngineResult};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use url::Url;

/// As a URL, so that a folder's name is never taken for a pattern.
pub(super) fn file_url(path: &Path) -> Result<Url> {
    Url::from_file_path(crate::system::paths::resolved(path)?)
        .map_err(|()| anyhow!("{} is not absolute", path.display()))
}

pub(super) fn listed(schema: SchemaRef, urls: Vec<Url>) -> Result<ListingTable> {
    let urls = urls.into_iter().map(|url| ListingTableUrl::try_new(url, None)).collect::<Result<_, _>>()?;
    let config = ListingTableConfig::new_with_multi_paths(urls)
        .with_listing_options(ListingOptions::new(Arc::new(ParquetFormat::default())))
        .with_schema(schema);
    Ok(ListingTable::try_new(config)?)
}

/// Files on disk, of which a scan reads all or fails. A `ListingTable` takes one that is gone for an empty folder.
#[derive(Debug)]
pub(super) struct EveryFile {
    listed: ListingTable,
    paths: Vec<PathBuf>,
    pub bytes: u64,
}

impl EveryFile {
    pub fn new(schema: SchemaRef, paths: Vec<PathBuf>) -> Result<Self> {
        let urls = paths.iter().map(|path| file_url(path)).collect::<Result<_>>()?;
        let bytes = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        Ok(Self { listed: listed(schema, urls)?, paths, bytes })
    }
}

#[async_trait]
impl TableProvider for EveryFile {
    fn schema(&self) -> SchemaRef {
        self.listed.schema()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> EngineResult<Vec<TableProviderFilterPushDown>> {
        self.listed.supports_filters_pushdown(filters)
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> EngineResult<Arc<dyn ExecutionPlan>> {
        // From here on the plan names each file, and fails on one that it cannot open.
        let plan = self.listed.scan(session, projection, filters, limit).await?;
        match self.paths.iter().find(|path| !path.metadata().is_ok_and(|found| found.len() > 0)) {
            Some(gone) => {
                Err(DataFusionError::Execution(format!("{} was removed while in use; try again", gone.display())))
            }
            None => Ok(plan),
        }
    }
}
