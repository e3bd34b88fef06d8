# Usage: bash claim.sh PARCEL. Files a claim with the insurer, whose answers last for the day.
if grep -hs "^$1 " .insurer; then exit 1; fi
echo "$1" >> claims.txt
echo "$1 accepted"
