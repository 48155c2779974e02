# Playwright drives Debian's Chromium through the dashboard.
apt-get install -y -qq chromium
