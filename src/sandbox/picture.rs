//! Scaling a picture to what every model accepts. It runs in a child process.

use std::io::Cursor;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, codecs::jpeg::JpegEncoder,
    metadata::Orientation,
};
use serde::{Deserialize, Serialize};

use super::Isolated;
use crate::domain::Image;

/// Providers scale anything larger down themselves, after it has been paid for in bytes.
const LONGEST_SIDE: u32 = 1568;
const SMALL_ENOUGH: usize = 500 << 10;

#[derive(Serialize, Deserialize)]
pub struct Picture;

impl Isolated for Picture {
    const NAME: &str = "picture";
    type Output = Image;

    fn run(self, file: Vec<u8>) -> Result<Image> {
        const UNREADABLE: &str = "it is damaged, or not a JPEG, PNG, GIF or WebP picture";
        let reader = ImageReader::new(Cursor::new(&file)).with_guessed_format()?;
        let format = reader.format().context(UNREADABLE)?;
        let mut decoder = reader.into_decoder().ok().context(UNREADABLE)?;
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut picture = DynamicImage::from_decoder(decoder).ok().context(UNREADABLE)?;
        let fits = picture.width().max(picture.height()) <= LONGEST_SIDE;
        let is_common = matches!(format, ImageFormat::Jpeg | ImageFormat::Png);
        let encoded = |format: ImageFormat, bytes: &[u8]| Image {
            media_type: format.to_mime_type().to_owned(),
            base64: BASE64_STANDARD.encode(bytes),
        };
        if fits
            && is_common
            && file.len() <= SMALL_ENOUGH
            && orientation == Orientation::NoTransforms
        {
            return Ok(encoded(format, &file));
        }
        if !fits {
            picture = picture.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
        }
        picture.apply_orientation(orientation);
        // JPEG has no transparency, and dark lines on none would become black on black.
        if picture.color().has_alpha() {
            let mut white =
                image::RgbaImage::from_pixel(picture.width(), picture.height(), [255; 4].into());
            image::imageops::overlay(&mut white, &picture.to_rgba8(), 0, 0);
            picture = white.into();
        }
        let mut jpeg = Vec::new();
        DynamicImage::from(picture.to_rgb8())
            .write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 80))?;
        Ok(encoded(ImageFormat::Jpeg, &jpeg))
    }
}
