# Spark runs on Java 17.
apt-get install -y -qq --no-upgrade openjdk-17-jre-headless
