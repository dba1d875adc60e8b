//! Nothing that is stored is lost by accident.

mod clocks;
mod forgetting;
mod held_back;
mod run_lists;
mod sacct_files;
