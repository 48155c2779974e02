# The sandbox runs on Debian's bubblewrap.
apt-get install -y -qq bubblewrap
