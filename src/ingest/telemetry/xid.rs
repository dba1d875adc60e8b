//! Counting XID errors from a gauge that holds the last code, and that is often absent until the first error.

use super::series::Point;
use crate::values::time::HOUR;

/// A gauge that has been absent for longer than this, while its GPU reported, has been cleared.
const CLEARED_AFTER: i64 = HOUR;

/// One GPU's gauge. Times are seconds since the midnight that starts the day being counted.
#[derive(Clone, Copy, Default)]
pub struct XidGauge {
    /// The last code and its time. It is `None` until the GPU is seen, since a code that is already there may be old.
    last: Option<(i64, u16)>,
}

impl XidGauge {
    /// Takes a sample of the gauge, and returns whether it shows a new error.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "codes are small whole numbers")]
    pub fn observe(&mut self, second: i64, code: f64) -> bool {
        let code = code as u16;
        self.last.replace((second, code)).is_some_and(|(_, last)| last != code) && code > 0
    }

    /// Notes that the GPU reported other metrics, but not this one.
    pub fn observe_absence(&mut self, second: i64) {
        if self.last.is_none_or(|(seen, _)| second - seen > CLEARED_AFTER) {
            self.last = Some((second, 0));
        }
    }

    /// The samples that show new errors in a slot in which the GPU reported, or `None` if the gauge is absent from it.
    pub fn new_errors(&mut self, slot: i64, points: &[Point]) -> Option<Vec<Point>> {
        if points.is_empty() {
            self.observe_absence(slot);
            return None;
        }
        Some(points.iter().filter(|point| self.observe(point.second.into(), point.value)).copied().collect())
    }
}
