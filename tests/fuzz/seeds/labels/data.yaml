path: ../pets
all: &all [cat, "dog", no]
nc: 3
names: *all
download: |
  names: [x]
