//! Counting XID errors from a gauge that holds the last code, and that is often absent until the first error.

use super::series::Point;
use crate::values::time::{HOUR, SLOT};

/// A gauge that has been absent for longer than this, while its GPU reported, has been cleared.
const CLEARED_AFTER: i64 = HOUR;
/// A replica can go on showing the earlier code for this long, so a return to that code is no new error.
const REPLICA_LAG: i64 = SLOT;

/// One GPU's gauge. Times are seconds since the midnight that starts the day being counted.
#[derive(Clone, Copy, Default)]
pub struct XidGauge {
    /// The last code and its time. It is `None` until the GPU is seen, since a code that is already there may be old.
    last: Option<(i64, u16)>,
    /// The code before that one, and when it was last seen.
    earlier: Option<(i64, u16)>,
}

impl XidGauge {
    /// Takes a sample of the gauge, and returns whether it shows a new error.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "codes are small whole numbers")]
    pub fn observe(&mut self, second: i64, code: f64) -> bool {
        let code = code as u16;
        let Some(other) = self.last.replace((second, code)).filter(|(_, last)| *last != code) else { return false };
        let has_returned = |(seen, earlier): (i64, u16)| earlier == code && second - seen <= REPLICA_LAG;
        !self.earlier.replace(other).is_some_and(has_returned) && code > 0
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
