//! Metrics as pure logic: what each event adds to which series, and which point a series sends when.

mod increments;
mod key;
mod series;
mod shares;
mod sums;

use self::increments::increments;
pub use self::increments::{Amounts, HISTOGRAM_BOUNDS_MS};
pub use self::key::{
    CallLabels, EditLabels, Labelling, Measure, SeriesKey, Temporality, ToolLabels,
};
pub use self::series::{Activity, Phase, Point, Round, Series, Sweep};
pub use self::shares::{Ruling, Shares};
pub use self::sums::{Sum, Sums};
