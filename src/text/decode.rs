//! Turning bytes of unknown encoding into text.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// The encoding of a file, judged by its first bytes.
pub fn detect(sample: &[u8]) -> &'static Encoding {
    if let Some((encoding, _)) = Encoding::for_bom(sample) {
        return encoding;
    }
    // Without a mark, UTF-16 shows in the zero half of each Latin letter.
    let pairs = sample.as_chunks::<2>().0;
    let mostly = |is: fn(&[u8; 2]) -> bool| {
        pairs.iter().take(500).filter(|pair| is(pair)).count() * 10 > pairs.len().min(500) * 9
    };
    if mostly(|[low, high]| *low >= b'\t' && *high == 0) {
        return UTF_16LE;
    }
    if mostly(|[high, low]| *low >= b'\t' && *high == 0) {
        return UTF_16BE;
    }
    // An error with no length only means that the sample ends inside a character.
    if std::str::from_utf8(sample).err().and_then(|error| error.error_len()).is_none() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    detector.guess(None, Utf8Detection::Allow)
}

pub fn decode(bytes: &[u8]) -> String {
    detect(bytes).decode(bytes).0.into_owned()
}

/// What ends this text's lines: a line feed, unless it has only carriage returns.
pub fn line_end(text: &[u8]) -> u8 {
    if text.contains(&b'\r') && !text.contains(&b'\n') { b'\r' } else { b'\n' }
}

/// Decodes as a browser does: by byte order mark, then header, then the page's own declaration.
pub fn decode_page(bytes: &[u8], content_type: &str) -> String {
    let start = String::from_utf8_lossy(bytes.get(..4096).unwrap_or(bytes)).to_lowercase();
    let declared = || {
        let tags =
            start.split('<').filter(|tag| tag.starts_with("meta") || tag.starts_with("?xml"));
        tags.filter_map(|tag| tag.split('>').next())
            .find_map(|tag| label_after(tag, "charset").or_else(|| label_after(tag, "encoding")))
            // A declaration that could be read as ASCII cannot be right about UTF-16.
            .map(Encoding::output_encoding)
    };
    let encoding = label_after(&content_type.to_lowercase(), "charset").or_else(declared);
    encoding.unwrap_or_else(|| detect(bytes)).decode(bytes).0.into_owned()
}

fn label_after(text: &str, key: &str) -> Option<&'static Encoding> {
    let value = text.split_once(key)?.1.trim_start().strip_prefix('=')?;
    let label = value.split(['"', '\'', ';', ' ', '/']).find(|part| !part.is_empty())?;
    Encoding::for_label(label.as_bytes())
}
