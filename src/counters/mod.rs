//! Metrics as pure logic: what each event adds to which series, and which point a series sends when.

mod increments;
mod series;
mod sums;

use self::increments::increments;
pub use self::increments::{
    Amounts, CallLabels, HISTOGRAM_BOUNDS_MS, Labelling, Measure, SeriesKey, query_source,
};
pub use self::series::{Activity, Point, Round, Series, Sweep, Temporality};
pub use self::sums::Sums;
