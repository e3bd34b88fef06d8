# Writes notes/N.txt: the day's lines of damage.txt, among 170 notes on parcels that came to no harm.
starts=(
  "Slid off the trolley at the depot"
  "Sat under a heavy crate all morning"
  "Got wet while I looked for the bell"
  "Rattled all the way up the hill"
  "Had a torn corner when I loaded it"
  "Was sniffed and pawed by the dog"
  "Came to me with the tape hanging off"
)
middles=(
  "so I opened it with the customer"
  "and I feared the worst"
  "so we checked it on the doorstep"
  "and the porter had a look inside"
  "so I rang the office about it"
)
ends=(
  "Nothing was broken, and they signed for it."
  "Only the outer box is marked; the goods are fine."
  "All was in one piece, to my surprise."
  "The padding had done its job, and they were happy."
  "They tried it there and then, and it works."
)
mkdir -p notes
for start in "${starts[@]}"; do for middle in "${middles[@]}"; do
  for end in "${ends[@]}"; do echo "$start, $middle. $end"; done
done; done |
  awk -v day="$1" '(NR + day) % 35 { printf "P%d %s\n", 10000 + (NR * 6007 + day * 15013) % 89989, $0 }' |
  cat - <(sed -n "s/^$1 //p" "$TASK/damage.txt") | sort > "notes/$1.txt"
