//! The numbers and times in the names of files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;

const NANO: i128 = 1_000_000_000;
/// The seconds of the years 2001 to 2099. No frame counter gets there.
const RECENT: std::ops::Range<i128> = 1_000_000_000..4_100_000_000;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

/// A hyphen is a minus only where it cannot be parting two words.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"((?:^|[-_= ])-)?(\d+(?:\.\d+)*)(?:e([-+]\d\d)\b)?"));
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^|\D)(20\d\d)[-_.]?(\d\d)[-_.]?(\d\d)[-_T ]?(\d\d)[-_:.]?(\d\d)[-_:.]?(\d\d)(?:[-_.,]?(\d{3}|\d{6}|\d{9}))?(?:\D|$)",
    )
});
static SECONDS_AND_NANOSECONDS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|\D)(\d{10})[-_](\d{9})(?:\D|$)"));

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Word {
    /// In billionths.
    Number(i128),
    Text(String),
}

fn billionths(whole: &str, fraction: &str) -> i128 {
    let whole = whole.parse().unwrap_or(i128::MAX).saturating_mul(NANO);
    whole.saturating_add(format!("{fraction:0<9.9}").parse().unwrap_or(0))
}

/// With `has_decimals`, `1.25` is one number and not two.
fn words(path: &Path, has_decimals: bool) -> Vec<Word> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
    let mut words = Vec::new();
    let mut end = 0;
    for found in NUMBER.captures_iter(&name) {
        let Some((all, digits)) = found.get(0).zip(found.get(2)) else { continue };
        let is_negative = found.get(1).is_some();
        words.push(Word::Text(name[end..digits.start() - usize::from(is_negative)].into()));
        end = all.end();
        let parts: Vec<&str> = digits.as_str().split('.').collect();
        let mut numbers = match parts[..] {
            [whole, fraction] if has_decimals => vec![billionths(whole, fraction)],
            _ => parts.iter().map(|whole| billionths(whole, "")).collect(),
        };
        if let Some(exponent) = found.get(3).and_then(|exponent| exponent.as_str().parse().ok()) {
            numbers[0] = (numbers[0] as f64 * 10f64.powi(exponent)) as i128;
        }
        numbers[0] *= if is_negative { -1 } else { 1 };
        words.extend(numbers.into_iter().map(Word::Number));
    }
    words.push(Word::Text(name[end..].into()));
    words
}

/// Sorts by the values of the numbers: `9` before `00010`, `0.25` before `0.5`, and `-2` before `-1`.
pub(crate) fn sort(paths: &mut [PathBuf]) {
    let distinct = |has_decimals| paths.iter().map(|path| words(path, has_decimals)).collect::<HashSet<_>>().len();
    // Where there are both `take.1.1` and `take.1.10`, the dot parts two counters.
    let has_decimals = distinct(true) >= distinct(false);
    paths.sort_by_cached_key(|path| (words(path, has_decimals), path.clone()));
}

fn date(name: &str) -> Option<i128> {
    let found = DATE.captures(name)?;
    let number = |group: usize| found[group].parse::<u32>().ok();
    let day = chrono::NaiveDate::from_ymd_opt(found[1].parse().ok()?, number(2)?, number(3)?)?;
    let seconds = day.and_hms_opt(number(4)?, number(5)?, number(6)?)?.and_utc().timestamp();
    Some(i128::from(seconds) * NANO + billionths("0", found.get(7).map_or("", |fraction| fraction.as_str())))
}

/// A date, or a count of seconds, milliseconds, microseconds or nanoseconds since 1970.
fn calendar_time(path: &Path) -> Option<i128> {
    let name = path.file_stem()?.to_string_lossy();
    let pair = || SECONDS_AND_NANOSECONDS.captures(&name).map(|found| billionths(&found[1], &found[2]));
    let since_1970 = |word: &Word| {
        let Word::Number(number) = word else { return None };
        [1, 1000, 1_000_000, NANO].into_iter().map(|unit| number / unit).find(|time| RECENT.contains(&(time / NANO)))
    };
    date(&name).or_else(pair).or_else(|| words(path, true).iter().find_map(since_1970))
}

/// Names that are only a number, on a clock that starts at boot or with a simulation.
fn bare_times(paths: &[PathBuf]) -> Option<Vec<i128>> {
    let bare = |path: &PathBuf| match &words(path, true)[..] {
        [Word::Text(before), Word::Number(number), Word::Text(after)] if before.is_empty() && after.is_empty() => {
            Some(*number)
        }
        _ => None,
    };
    let numbers: Vec<i128> = paths.iter().map(bare).collect::<Option<_>>()?;
    if numbers.iter().any(|number| number % NANO != 0) {
        return Some(numbers);
    }
    // Whole numbers that are a million apart are nanoseconds, and not a count of frames.
    let times: Vec<i128> = numbers.iter().map(|number| number / NANO).collect();
    times.windows(2).all(|pair| pair[1].saturating_sub(pair[0]) >= 1_000_000).then_some(times)
}

/// When each was taken, if the sorted `paths` are all named by that.
pub(super) fn times(paths: &[PathBuf]) -> Option<Vec<Duration>> {
    let dated: Option<Vec<i128>> = paths.iter().map(|path| calendar_time(path)).collect();
    let times = dated.or_else(|| bare_times(paths))?;
    (times.len() > 1 && times.is_sorted_by(|earlier, later| earlier < later)).then_some(())?;
    times.into_iter().map(|time| time.try_into().ok().map(Duration::from_nanos)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(names: &str) -> Vec<PathBuf> {
        names.split(' ').map(|name| format!("{name}.png").into()).collect()
    }

    #[test]
    fn numbers_sort_by_value_however_they_are_spelt() {
        for names in [
            "0001 0009 00010 011 12",
            "1305031102.05 1305031102.175304 1305031102.5 1305031103",
            "t_-10 t_-2 t_-0.5 t_0 t_1e-05 t_0.1",
            "frame-1 Frame-2 frame-10",
            "take1.1 take1.2 take1.10 take2.1",
            "v1.2.9 v1.2.10 v1.10.0",
            "99999999999999999999 100000000000000000000",
        ] {
            let mut sorted: Vec<PathBuf> = paths(names).into_iter().rev().collect();
            sort(&mut sorted);
            assert_eq!(sorted, paths(names));
        }
    }

    #[test]
    fn times_are_found_in_names_and_counters_are_not_times() {
        let start = Duration::from_secs(1_700_000_000);
        let gap = Duration::from_millis(50);
        for names in [
            "1700000000000000000 1700000000050000000",
            "cam0_1700000000000000 cam0_1700000000050000",
            "left-1700000000000 left-1700000000050",
            "1700000000.0 1700000000.05",
            "1700000000_000000000 1700000000_050000000",
            "2023-11-14T22-13-20.000 2023-11-14T22-13-20.050",
            "IMG_20231114_221320_000 IMG_20231114_221320_050",
        ] {
            assert_eq!(times(&paths(names)), Some(vec![start, start + gap]), "{names}");
        }
        for names in ["0.0 0.05", "0 50000000"] {
            assert_eq!(times(&paths(names)), Some(vec![Duration::ZERO, gap]), "{names}");
        }
        for names in ["0000000000 0000000001", "1700000000_1 1700000000_2", "a 1700000000", "1700000000"] {
            assert_eq!(times(&paths(names)), None, "{names}");
        }
    }
}
