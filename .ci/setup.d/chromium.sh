# Playwright drives Debian's Chromium through the dashboard.
apt-get install -y -qq --no-install-recommends chromium
