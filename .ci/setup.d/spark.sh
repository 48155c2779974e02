# Spark runs on Java 17.
apt-get install -y -qq openjdk-17-jre-headless
