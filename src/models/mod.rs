//! The SQL project in `queries/`: its sources and models, and the order in which they are built. See `docs/models.md`.

mod complexity;
mod declaration;
mod files;
mod graph;
mod lineage;
mod macros;
mod model;
mod project;
mod slices;
mod sql;
mod steps;

pub use complexity::READ_ONLY;
pub use declaration::{Cause, History, Scope, Slices};
pub use files::built_in;
pub use model::{Layer, Model};
pub use project::Models;
pub use slices::SliceGroup;
pub use sql::Sql;
pub use steps::Step;
