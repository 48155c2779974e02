"""Colours and marks. The fonts are those that Streamlit ships."""

_COLOURS = {
    "primaryColor": ("#4f46e5", "#7c83f7"),
    "backgroundColor": ("#f8f9fb", "#0e1015"),
    "secondaryBackgroundColor": ("#ffffff", "#171a22"),
    "textColor": ("#1a1f2e", "#e5e8f0"),
    "borderColor": ("#e0e3eb", "#2a2f3d"),
    "grayColor": ("#626b80", "#959db1"),
    "redColor": ("#cf2a3a", "#f7727f"),
    "orangeColor": ("#ab5e00", "#f0ac4b"),
    "greenColor": ("#137a4b", "#4cc38a"),
    "blueColor": ("#1d6fd0", "#66adf5"),
    "violetColor": ("#7a45d1", "#b794f6"),
}

THEME = {
    "theme.baseFontSize": 15,
    "theme.baseRadius": "8px",
    "theme.showWidgetBorder": True,
    **{f"theme.light.{name}": light for name, (light, _) in _COLOURS.items()},
    **{f"theme.dark.{name}": dark for name, (_, dark) in _COLOURS.items()},
}

PAGE_STYLE = """<style>
[data-testid=stMainBlockContainer] { padding: 4.6rem 1.8rem 1.5rem; max-width: 1760px }
[data-testid=stHeader] { border-bottom: 1px solid #8883 }
:has(> .st-key-damage) { position: sticky; bottom: 8px; z-index: 5 }
[class*=st-key-card-] { background: light-dark(#fff, #171a22); border-radius: 10px }
.st-key-working [data-stale] { opacity: 1 }
</style>"""

_MARK = (
    '<rect width="28" height="28" rx="7" fill="#5b56ea"/>'
    '<path d="M8 8v6h12v6" fill="none" stroke="#fff" stroke-width="2" stroke-linejoin="round"/>'
    '<g fill="#fff"><circle cx="8" cy="8" r="3"/><circle cx="20" cy="20" r="3"/></g>'
)
_SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} 28">{}</svg>'
_NAME = (
    '<text x="35" y="21" font-family="system-ui, sans-serif" font-size="19" font-weight="700"'
    ' textLength="72" lengthAdjust="spacingAndGlyphs" fill="#6d6af0">tracekit</text>'
)
ICON = _SVG.format(28, _MARK)
LOGO = _SVG.format(112, _MARK + _NAME)
