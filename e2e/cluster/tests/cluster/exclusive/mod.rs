//! Tests that disturb the whole cluster, or need the machine to themselves.

mod aggregation;
mod lifecycle;
mod nodes;
