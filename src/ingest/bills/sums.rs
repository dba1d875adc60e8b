//! Running sums of the lines that are alike, by day.

use std::collections::hash_map::Entry::{Occupied, Vacant};

use anyhow::Result;
use foldhash::HashMap;

use super::line::{Filled, Line};
use super::part::Entry;
use crate::money::Money;
use crate::time::Time;

/// A bill's rows come in no useful order, so nearly every addition misses the processor's cache. Done many at a time,
/// those misses overlap.
const LINES_AT_ONCE: usize = 512;

/// Lines are summed only with those that fill the same amounts, since SQL takes a net figure where there is one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Alike {
    pub subject: u32,
    pub part: u16,
    /// Since 1970.
    pub day: u16,
    pub filled: Filled,
}

/// Where a sum's span and its first amount are.
#[derive(Clone, Copy)]
struct Place {
    span: u32,
    amounts: u32,
}

#[derive(Clone, Copy)]
struct Span {
    count: i64,
    start: Time,
    end: Time,
}

#[derive(Default)]
pub struct Sums {
    places: HashMap<Alike, Place>,
    spans: Vec<Span>,
    amounts: Vec<Money>,
    waiting: Vec<(Alike, Span)>,
    waiting_amounts: Vec<Money>,
    waiting_places: Vec<Place>,
}

impl Sums {
    #[inline]
    pub fn add(&mut self, alike: Alike, line: &Line) -> Result<()> {
        self.waiting.push((alike, Span { count: 1, start: line.start, end: line.end }));
        self.waiting_amounts.extend_from_slice(&line.amounts);
        if self.waiting.len() < LINES_AT_ONCE { Ok(()) } else { self.settle() }
    }

    pub fn bytes(&self) -> usize {
        self.places.capacity() * size_of::<(Alike, Place)>()
            + size_of_val(&self.spans[..])
            + size_of_val(&self.amounts[..])
    }

    /// Hands over every sum, in a fixed order, and starts again.
    pub fn drain(&mut self, mut each: impl FnMut(Alike, &Entry<'_>) -> Result<()>) -> Result<()> {
        self.settle()?;
        let mut places: Vec<_> = std::mem::take(&mut self.places).into_iter().collect();
        places.sort_unstable_by_key(|(alike, _)| *alike);
        for (alike, place) in places {
            let Span { count, start, end } = self.spans[place.span as usize];
            let amounts = &self.amounts[place.amounts as usize..][..alike.filled.count()];
            each(alike, &Entry { count, start, end, filled: alike.filled, amounts })?;
        }
        self.spans.clear();
        self.amounts.clear();
        Ok(())
    }

    fn settle(&mut self) -> Result<()> {
        for (alike, span) in &self.waiting {
            self.waiting_places.push(match self.places.entry(*alike) {
                Occupied(known) => *known.get(),
                Vacant(new) => {
                    let place = Place { span: self.spans.len().try_into()?, amounts: self.amounts.len().try_into()? };
                    self.spans.push(Span { count: 0, ..*span });
                    self.amounts.resize(self.amounts.len() + alike.filled.count(), Money::ZERO);
                    *new.insert(place)
                }
            });
        }
        // Reading one value of each cache line first, in a loop this short, fetches many at once.
        let mut fetched = 0;
        for ((alike, _), place) in self.waiting.iter().zip(&self.waiting_places) {
            let amounts = &self.amounts[place.amounts as usize..][..alike.filled.count()];
            fetched ^= amounts
                .iter()
                .step_by(3)
                .fold(self.spans[place.span as usize].count.into(), |bits: i128, amount| bits ^ amount.units());
        }
        std::hint::black_box(fetched);

        let mut added = self.waiting_amounts.drain(..);
        for ((alike, span), place) in self.waiting.drain(..).zip(self.waiting_places.drain(..)) {
            let sum = &mut self.spans[place.span as usize];
            *sum = Span { count: sum.count + 1, start: sum.start.min(span.start), end: sum.end.max(span.end) };
            for (total, amount) in
                self.amounts[place.amounts as usize..][..alike.filled.count()].iter_mut().zip(&mut added)
            {
                *total += amount;
            }
        }
        Ok(())
    }
}
