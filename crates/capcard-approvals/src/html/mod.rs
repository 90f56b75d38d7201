//! What every page is made of.

mod frame;
mod problem;
mod text;
mod time;

pub(crate) use frame::{Account, Base, Frame, render};
pub(crate) use problem::Problem;
pub(crate) use text::{Field, Text};
pub(crate) use time::Time;
