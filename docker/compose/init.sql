CREATE USER binlogd IDENTIFIED BY 'binlogd';
GRANT REPLICATION SLAVE, REPLICATION CLIENT, REFERENCES ON *.* TO binlogd;

CREATE DATABASE shop;
CREATE TABLE shop.orders (
  id     BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY,
  status ENUM('new', 'paid', 'shipped') NOT NULL DEFAULT 'new',
  total  DECIMAL(10, 2) NOT NULL
);
-- Streaming does not need this. It allows snapshots.
GRANT SELECT ON shop.* TO binlogd;
