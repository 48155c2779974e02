CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region TEXT);
CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer_id INTEGER, month TEXT, total REAL, status TEXT);

INSERT INTO customers VALUES
  (1, 'Birch Bakery', 'north'), (2, 'Harbour Books', 'south'), (3, 'Kiln Ceramics', 'east'),
  (4, 'Moss Garden Supply', 'west'), (5, 'Quay Cycles', 'north'), (6, 'Tern Coffee', 'south');

INSERT INTO invoices VALUES
  (101, 1, '2026-01', 420.0, 'paid'), (102, 2, '2026-01', 180.5, 'open'), (103, 3, '2026-01', 960.0, 'paid'),
  (104, 4, '2026-02', 75.25, 'open'), (105, 5, '2026-02', 1310.0, 'paid'), (106, 6, '2026-02', 240.0, 'open'),
  (107, 1, '2026-03', 515.0, 'open'), (108, 3, '2026-03', 88.0, 'paid'), (109, 4, '2026-03', 640.75, 'paid');
