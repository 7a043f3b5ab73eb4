//! Lays areas out in a rectangle, in rows whose tiles are as nearly square as they can be.

#[derive(Clone, Copy)]
pub(super) struct Rectangle {
    pub origin: [f64; 2],
    pub size: [f64; 2],
}

/// `weights` are positive, and in descending order.
pub(super) fn tiles(weights: &[f64], mut free: Rectangle) -> Vec<Rectangle> {
    let scale = free.size[0] * free.size[1] / weights.iter().sum::<f64>();
    let mut tiles = Vec::new();
    while let rest @ [largest, ..] = &weights[tiles.len()..] {
        // A row runs along the shorter side.
        let (along, across) = if free.size[0] < free.size[1] { (0, 1) } else { (1, 0) };
        let (mut count, mut thickness, mut worst) = (0, 0.0, f64::INFINITY);
        for weight in rest {
            let thicker = thickness + weight * scale / free.size[along];
            let ratio = f64::max(largest * scale / (thicker * thicker), thicker * thicker / (weight * scale));
            if ratio > worst {
                break;
            }
            (count, thickness, worst) = (count + 1, thicker, ratio);
        }
        let mut tile = free;
        tile.size[across] = thickness;
        for weight in &rest[..count] {
            tile.size[along] = weight * scale / thickness;
            tiles.push(tile);
            tile.origin[along] += tile.size[along];
        }
        free.origin[across] += thickness;
        free.size[across] -= thickness;
    }
    tiles
}
