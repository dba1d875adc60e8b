//! A page of a query's rows, in the order that its reader asks for.

use anyhow::{Result, ensure};
use datafusion::logical_expr::ident;
use datafusion::prelude::DataFrame;

use super::errors::plain;
use crate::config::Invalid;
use crate::text::quoted;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub skipped: usize,
    /// One row more is fetched, which shows that there are more.
    pub most: Option<usize>,
    /// In place of the query's own order.
    pub sort: Option<Sort>,
}

#[derive(Clone, Debug)]
pub struct Sort {
    pub column: String,
    pub is_descending: bool,
}

impl Selection {
    pub fn first(most: usize) -> Self {
        Self { most: Some(most), ..Self::default() }
    }

    pub(super) fn of(&self, mut rows: DataFrame) -> Result<DataFrame> {
        if let Some(Sort { column, is_descending }) = &self.sort {
            let names: Vec<String> = rows.schema().fields().iter().map(|field| field.name().clone()).collect();
            ensure!(names.contains(column), Invalid(format!("this table has no column {} to sort by", quoted(column))));
            // The other columns settle ties, so that no row is on two pages.
            let others = names.iter().filter(|name| *name != column).map(|name| ident(name).sort(true, false));
            let order = [ident(column).sort(!is_descending, false)].into_iter().chain(others);
            rows = rows.sort(order.collect()).map_err(plain)?;
        }
        match self.most {
            Some(most) => rows.limit(self.skipped, Some(most + 1)).map_err(plain),
            None => Ok(rows),
        }
    }
}
